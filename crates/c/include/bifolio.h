/* Bifolio for C. scripts/generate-header makes this file from the crate's source. */

#ifndef BIFOLIO_H
#define BIFOLIO_H

#include <stddef.h>
#include <stdint.h>

// Any header with Arrow's C data and stream interfaces defines these, such as arrow/c/abi.h or nanoarrow.h.
struct ArrowSchema;
struct ArrowArrayStream;

// How a call ended. A later release may add failures, so take any other value for one.
enum BifolioStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The call succeeded.
  BIFOLIO_STATUS_OK = 0,
  // An argument is wrong, such as an unknown column or a row that is out of range.
  BIFOLIO_STATUS_INVALID_INPUT = 1,
  // The file is damaged, or is no Bifolio file.
  BIFOLIO_STATUS_CORRUPT = 2,
  // The file needs a newer release.
  BIFOLIO_STATUS_UNSUPPORTED = 3,
  // The data is larger than a documented limit allows.
  BIFOLIO_STATUS_LIMIT_EXCEEDED = 4,
  // There is no such file or folder.
  BIFOLIO_STATUS_NOT_FOUND = 5,
  // The storage failed, memory ran out, or the caller's stream reported an error.
  BIFOLIO_STATUS_IO = 6,
  // Bifolio has a bug.
  BIFOLIO_STATUS_INTERNAL = 7,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum BifolioStatus BifolioStatus;
#else
typedef int32_t BifolioStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// An open file or dataset. Any number of threads may use one at once.
typedef struct BifolioReader BifolioReader;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The text is never freed.
const char *bifolio_version(void);

// The message of the last call that failed on this thread, or NULL if none has. It is valid until the
// next call fails on this thread.
const char *bifolio_last_error(void);

// Opens a file, a folder or a glob, by its path or its URL. Close the reader with `bifolio_close`.
// On failure, `*out` is set to NULL.
//
// # Safety
//
// `options` is NULL, or a list of "key=value" strings that ends with NULL.
BifolioStatus bifolio_open(const char *path,
                           const char *const *options,
                           struct BifolioReader **out);

// Frees a reader. Its streams, schemas and arrays stay valid until they are released.
//
// # Safety
//
// `reader` is NULL, or is open and not in use on another thread.
void bifolio_close(struct BifolioReader *reader);

// Gives the schema, as a struct of the columns. The caller releases it.
//
// # Safety
//
// `reader` is open.
BifolioStatus bifolio_schema(const struct BifolioReader *reader, struct ArrowSchema *out);

// Gives the number of rows.
//
// # Safety
//
// `reader` is open.
BifolioStatus bifolio_num_rows(const struct BifolioReader *reader, uint64_t *out);

// Starts to read the rows for which `filter` is true, in order. The filter is the text of a SQL WHERE
// clause, or NULL for all rows. The options are `limit` and `batch_size`, in rows. The caller releases the
// stream.
//
// # Safety
//
// `reader` is open. `columns` is a list of names that ends with NULL, or is NULL for all columns.
// `options` is as for `bifolio_open`.
BifolioStatus bifolio_scan(const struct BifolioReader *reader,
                           const char *const *columns,
                           const char *filter,
                           const char *const *options,
                           struct ArrowArrayStream *out);

// Reads rows by their numbers, which start at 0, in the given order and with any repeats. The caller
// releases the stream.
//
// # Safety
//
// `reader` is open, `columns` and `options` are as for `bifolio_scan`, and `rows` has `count` numbers.
BifolioStatus bifolio_take(const struct BifolioReader *reader,
                           const char *const *columns,
                           const uint64_t *rows,
                           size_t count,
                           const char *const *options,
                           struct ArrowArrayStream *out);

// Writes a stream of struct arrays to a file, which appears whole or not at all. The stream is released,
// whether or not the call succeeds.
//
// # Safety
//
// `batches` follows the Arrow C stream interface, and `options` is as for `bifolio_open`.
BifolioStatus bifolio_write(const char *path,
                            const char *const *options,
                            struct ArrowArrayStream *batches);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BIFOLIO_H */
