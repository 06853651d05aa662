"""Node labels and the learners that spread them."""
