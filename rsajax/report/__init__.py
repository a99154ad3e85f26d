"""Result tables to text and figures. Private."""
