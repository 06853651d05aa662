"""Finding moving objects in new videos with a portable model."""
