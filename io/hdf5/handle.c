#include "io/hdf5/handle.h"

void tlu_hdf5_start(void) {
    // After a failed write, HDF5 1.10 can crash as it closes the file again at exit.
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

TluHandle tlu_hdf5_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    // Parallel file systems often lack locks, and a file that is renamed into place needs none.
    H5Pset_file_locking(access, false, true);
    return access;
}

TluHandle tlu_hdf5_timeless(hid_t list_class) {
    hid_t list = H5Pcreate(list_class);
    H5Pset_obj_track_times(list, false);
    return list;
}
