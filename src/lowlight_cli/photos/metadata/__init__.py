"""EXIF, XMP and Photoshop resources, edited without disturbing what is not understood."""
