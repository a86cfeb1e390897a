float distribution(float n_dot_h, float roughness) {
    float alpha2 = pow(roughness, 4.0);
    float spread = n_dot_h * n_dot_h * (alpha2 - 1.0) + 1.0;
    return alpha2 / (3.14159265 * spread * spread);
}

vec3 shade(vec3 albedo, vec3 n, vec3 v, vec3 l, float roughness) {
    vec3 h = normalize(v + l);
    vec3 fresnel = mix(vec3(0.04), vec3(1.0), pow(1.0 - max(dot(v, h), 0.0), 5.0));
    return (albedo * (1.0 - fresnel) + fresnel * distribution(max(dot(n, h), 0.0), roughness)) * max(dot(n, l), 0.0);
}
