"""Why a compiled ELIZA said what it said, read from its activations and its tokens."""
