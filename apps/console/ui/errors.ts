import { type ErrorCode, KiwiFabricError } from '#client';

export function hasErrorCode(error: unknown, code: ErrorCode): error is KiwiFabricError {
  return error instanceof KiwiFabricError && error.code === code;
}
