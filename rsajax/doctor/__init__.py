"""`rsajax doctor`: are this machine's kernels right, and how fast?"""
