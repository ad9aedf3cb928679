"""The exam: examiners write tests from the spec alone, and the finished work is marked by them."""
