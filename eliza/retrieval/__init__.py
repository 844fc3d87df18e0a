"""A compiled ELIZA that answers from stored dialogs when the conversation is near them."""
