"""What the steps find, as one typed schema.

The checks and the flow return these dataclasses, the API hands them to its caller, `bnn2pga.json`
stores them, and the report shows them. A field declared with `repr=False` is not stored. A new
field needs a default, so that older folders still open.
"""
