#pragma once

/* Costs on one core, from `./dev bench kmeans ivf`. */
#define SECONDS_A_CENTROID_PRODUCT 25e-12
#define SECONDS_A_SUMMED_CELL 500e-12
#define SECONDS_A_NIBBLE_PAIR 60e-12
#define SECONDS_A_CODE_BYTE 400e-12
#define SECONDS_A_LISTED_CELL 400e-12
