"""The best constant in an inequality: the largest left ÷ right, and how it depends on the instance."""
