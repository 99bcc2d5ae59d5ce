add_library(fake-gpu MODULE fake_gpu.c)
set_target_properties(fake-gpu PROPERTIES PREFIX "")
