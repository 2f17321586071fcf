"""The pages of a study: for its raters, and for its lead."""
