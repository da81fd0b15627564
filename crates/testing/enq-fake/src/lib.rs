//! An asynchronous fake GPU driver that counts calls and fails them on request.
