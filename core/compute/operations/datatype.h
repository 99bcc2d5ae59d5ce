/* How the numbers of a dense row are held. dense_cells.h reads them. */
#pragma once

/* These numbers are stored. */
typedef enum datatype {
    DATATYPE_FLOAT32,
    DATATYPE_FLOAT16,
    DATATYPE_UINT8,
    DATATYPE_COUNT
} datatype;
