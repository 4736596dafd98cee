"""What lint looks for. Each check watches the search, and then says what it has seen."""
