"""Records a function's calls, and replays them."""
