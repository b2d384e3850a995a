"""`python -m leafwatch`."""

from leafwatch.cli import main

main(prog_name="leafwatch")
