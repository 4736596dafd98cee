"""Op calls over specs, their order and the plan of their memory. Nothing here needs a GPU."""
