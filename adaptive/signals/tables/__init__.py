"""CSV, TSV and other text tables.

    cells     lines, and the kinds of cell        layout    where the data start, and what a row looks like
    header    names and units                     stated    the rate, start time and count above the data
    rows      the lines below, in batches         notes     those of them that are no samples
    columns   what names and values tell          survey    the part that each column plays
    dates     spellings, and dates to come        times     a time column in seconds
    clock     its rate, and whether it is even    uneven    resampling where it is not
    file      the recording that these make up    writer    new tables
    dialect   what the user may settle instead

Files are read as Latin-1, which maps every byte to itself, so that text in any encoding is copied unchanged.
"""
