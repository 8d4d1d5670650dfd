"""Facts that several layers share. Importing this loads no compiler."""

import codecs

ASTRONOMICAL_UNIT = 149_597_870_700.0

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
"""Each with its encoding. UTF-32's come first, since one of them begins with UTF-16's."""
SPEED_OF_LIGHT = 299_792_458.0
STANDARD_GRAVITY = 9.80665
STEFAN_BOLTZMANN = 5.670374419e-8
