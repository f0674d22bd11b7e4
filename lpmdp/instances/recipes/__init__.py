"""Models and problems, each built from named draws and valid whatever those are."""
