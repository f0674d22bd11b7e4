"""Files and other libraries' models, in and out."""
