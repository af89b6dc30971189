"""Reading and writing the files that people keep their data in."""
