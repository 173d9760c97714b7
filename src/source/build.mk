SHLIB_LINK += -larchive -lexpat -lz
