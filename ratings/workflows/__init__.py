"""What spans conversations and ratings: running, importing and watching a batch."""
