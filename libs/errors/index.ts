export { type ErrorCode, HTTP_STATUS_BY_CODE } from './codes.ts';
export { suggestClosestName, isMisspelling } from './did-you-mean.ts';
export {
  FabricError,
  type ValidationIssue,
  getErrorMessage,
  MAX_ISSUES,
  appendPointer,
  throwIfInvalid,
} from './fabric-error.ts';
