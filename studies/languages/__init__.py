"""What participants read, in their own language: catalogues of wording, and numbers, money and dates."""
