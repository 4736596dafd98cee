"""What manifests and templates compute with: JavaScript's rules, dtypes and device facts."""
