"""Run the command as ``python -m sepfit``."""

from sepfit.cli import program

if __name__ == "__main__":
    program()
