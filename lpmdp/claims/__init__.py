"""The engine: relations, running, search and shrinking. It knows no theorem."""
