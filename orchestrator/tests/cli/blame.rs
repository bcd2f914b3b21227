//! The right name on a cost: leaves without frames, the vDSO and merged functions.
