export { decodeText, getCharset } from './charset.ts';
export { createDecompressionStreams } from './content-encoding.ts';
export { type HttpFailure, type HttpFailureContext, toHttpFailure } from './http-failure.ts';
export { createProxiedHostCheck, createGuardedLookup, isBlockedHost } from './address-policy.ts';
export { isInNoProxySubnet, readProxySettings, toProxyEnv } from './proxy-settings.ts';
export { encodeRequestBody } from './request-body.ts';
export { getRetryAfterMs } from './retry-after.ts';
export { type HttpResult, type HttpRequest, type RequestThrottle, USER_AGENT } from './send.ts';
export { type AccessTokens, sendRequest, setRequestThreadFailureListener } from './authorized-request.ts';
