"""Claims about who controls an address, and what to do when they disagree."""
