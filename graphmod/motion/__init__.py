"""Where pixels move: camera motion, backgrounds, cues and the proposer network."""
