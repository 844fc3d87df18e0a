"""The synthetic ELIZA of Friedman et al.: scripts over single letters, and experiments on them."""
