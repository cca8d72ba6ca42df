"""Run the command as ``python -m sepfit``."""

from sepfit.cli import main

if __name__ == "__main__":
    main()
