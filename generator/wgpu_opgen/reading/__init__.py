"""From files to the frozen model. Everything about a file's form is checked here."""
