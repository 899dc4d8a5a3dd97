// HDF5's identifiers, and the settings with which every file is opened.
#pragma once

#include <glib.h>
#include <hdf5.h>
#include <stdbool.h>

// An identifier of any kind, released when it goes out of scope.
typedef hid_t TluHandle;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(TluHandle, H5Idec_ref, H5I_INVALID_HID)

// Call this before any other use of HDF5.
void tlu_hdf5_start(void);

// The file access properties that every artifact needs.
TluHandle tlu_hdf5_access(void);

// A creation list of the given class that records no times, so that equal content is equal bytes.
TluHandle tlu_hdf5_timeless(hid_t list_class);
