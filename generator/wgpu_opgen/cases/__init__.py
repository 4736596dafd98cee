"""The cases in an op's test.json and bench.json: reading, running, checking and timing them."""
