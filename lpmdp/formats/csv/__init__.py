"""CSV transition lists, as programs, people and spreadsheets save them."""
