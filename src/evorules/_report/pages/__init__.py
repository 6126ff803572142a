"""What each command's report says, in words for a reader who has never run it."""
