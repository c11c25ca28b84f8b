import { authorization } from "./token.js";

// "Try it out" sends the token that the explorer was signed in with.
function requestInterceptor(request) {
  Object.assign(request.headers, authorization());
  return request;
}

SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null, showMutatedRequest: false, requestInterceptor });
