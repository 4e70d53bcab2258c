"""The built-in encoders. Each file is one, is named as users name it, and is found by itself.

It has a subclass of `Architecture` called `Encoder`, whose network takes raw inputs.
"""
