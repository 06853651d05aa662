"""From videos to masks, tracks and events, with a model that was trained beforehand."""
