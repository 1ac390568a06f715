"""One module for each command in `cli/arguments.py`, named after it, with a function `handle(options)`."""
