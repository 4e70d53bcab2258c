"""The experiments of Adikari and Draper (2019), their table and their figures."""
