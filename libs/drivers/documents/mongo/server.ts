import { isNativeError } from 'node:util/types';
import {
  BSON,
  type Db,
  MongoBulkWriteError,
  MongoClient,
  MongoInvalidArgumentError,
  MongoNetworkError,
  MongoServerError,
  MongoServerSelectionError,
  MongoWriteConcernError,
} from 'mongodb';
import { createConnectionStringError, KEEPALIVE_DELAY_MS } from '#connections';
import { getErrorMessage } from '#errors';
import { ConnectionUsageTracker } from '../connection-usage-tracker.ts';
import { awaitWithDeadline, createTimeoutError, getRemainingMs, SERVER_TIMEOUT_GRACE_MS } from '../../base/deadline.ts';
import {
  AttemptAbortedError,
  formatErrorSentence,
  markInDoubt,
  SourceError,
  type SourceErrorKind,
} from '../../base/errors.ts';
import type { MongoAddress } from './address.ts';

const WRITE_CONFLICT = 112;
const DUPLICATE_KEY = 11000;
/** A duplicate key, and a document that fails validation. */
const CONSTRAINT_CODES = [DUPLICATE_KEY, 121];
/** Timeouts, unreachable hosts, shutdowns and primary step-downs. */
const UNAVAILABLE_CODES = [6, 7, 50, 64, 89, 91, 189, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436];

// These override the connection string, so that a step reads current data and its writes survive a failover.
export const PRIMARY_READ = { readPreference: 'primary', readConcern: { level: 'local' } } as const;
export const MAJORITY_WRITE = { readPreference: 'primary', writeConcern: { w: 'majority' } } as const;

/** The connections to one database. */
export class MongoServer {
  readonly maskedConnectionString: string;
  readonly location: string;
  readonly client: MongoClient;
  readonly usageTracker = new ConnectionUsageTracker(() => this.client.close());

  constructor({ url, auth, masked, location }: MongoAddress) {
    this.maskedConnectionString = masked;
    this.location = location;
    try {
      // The saga engine owns retries.
      this.client = new MongoClient(url, {
        auth,
        retryWrites: false,
        forceServerObjectId: true,
        keepAliveInitialDelay: KEEPALIVE_DELAY_MS,
      });
    } catch (error) {
      throw createConnectionStringError(`is not valid for MongoDB: ${getErrorMessage(error)}`);
    }
  }

  /** Runs `operation` with the remaining time as `maxTimeMS`. Throws only `SourceError` and `AttemptAbortedError`. */
  async runOperation<T>(
    deadline: number,
    operation: (db: Db, maxTimeMS: number) => Promise<T>,
    isWrite = false,
  ): Promise<T> {
    let isSent = false;
    try {
      await awaitWithDeadline(this.client.connect(), deadline);
      if (getRemainingMs(deadline) <= 0) throw createTimeoutError();
      isSent = isWrite;
      return await awaitWithDeadline(
        operation(this.client.db(), getRemainingMs(deadline)),
        deadline + SERVER_TIMEOUT_GRACE_MS,
      );
    } catch (thrownError) {
      if (thrownError instanceof AttemptAbortedError) throw thrownError;
      // A bulk write wraps every error as a server error, including a network error.
      const error =
        thrownError instanceof MongoBulkWriteError && isNativeError(thrownError.errorResponse)
          ? thrownError.errorResponse
          : thrownError;
      const sourceError = toSourceError(error);
      throw isSent && sourceError.isUnavailable && !(error instanceof MongoServerSelectionError)
        ? markInDoubt(sourceError)
        : sourceError;
    }
  }
}

function toSourceError(error: unknown): SourceError {
  if (error instanceof SourceError) return error;
  const code = error instanceof MongoServerError ? String(error.code) : undefined;
  const sourceError = new SourceError(getErrorKind(error), formatErrorSentence(error), code);
  return Object.assign(sourceError, { isDuplicateKey: Number(code) === DUPLICATE_KEY });
}

function getErrorKind(error: unknown): SourceErrorKind {
  if (error instanceof MongoNetworkError) return 'disconnected';
  if (BSON.BSONError.isBSONError(error) || error instanceof MongoInvalidArgumentError) return 'rejected';
  if (!(error instanceof MongoServerError)) return 'unavailable';
  const code = Number(error.code);
  // After a write concern error, the write may have been applied on a minority of members.
  const isUnconfirmed =
    error instanceof MongoBulkWriteError
      ? error.result.getWriteConcernError() !== undefined
      : error instanceof MongoWriteConcernError;
  const isInDoubt = isUnconfirmed || error.hasErrorLabel('UnknownTransactionCommitResult');
  if (isInDoubt || UNAVAILABLE_CODES.includes(code)) return 'unavailable';
  if (code === WRITE_CONFLICT || error.hasErrorLabel('TransientTransactionError')) return 'transient';
  return CONSTRAINT_CODES.includes(code) ? 'constraint' : 'rejected';
}
