"""Writers that turn the IR into other formats."""
