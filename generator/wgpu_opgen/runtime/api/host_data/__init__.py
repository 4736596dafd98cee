"""Data on the host: how it is read, and which dtype it takes. numpy is never imported."""
