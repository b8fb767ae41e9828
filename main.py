"""boldscope: the window, or a command."""

from app.cli.dispatch import run

if __name__ == "__main__":
    run()
