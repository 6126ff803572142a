"""What every layer shares: errors, array types and safe writing."""
