"""The native library: hot loops in C++, with plain arrays in and out. It trusts what it is given."""
