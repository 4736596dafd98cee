"""Speed and accuracy measurements of the generated package, beside other libraries."""
