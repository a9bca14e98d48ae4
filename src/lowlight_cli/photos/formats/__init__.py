"""One module a file format, each with the same three functions.

`measure(file) -> Size` reads the header alone, `decode(data) -> Photo` the whole file, and
`encode(photo, quality) -> bytes` writes one; it may scramble the photo's pixels as it goes.
A PhotoError raised here gives the cause, and the caller adds the file's name.
"""
